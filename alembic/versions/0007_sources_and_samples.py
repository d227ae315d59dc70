"""What apps and lists claim of models and packs, the samples that versions name, and the cards' download size."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    key = sa.Text(collation="C")
    op.add_column("versions", sa.Column("download_size", sa.BigInteger()))
    op.add_column("versions", sa.Column("arrival", sa.BigInteger()))
    op.execute(
        """UPDATE versions v SET arrival = first.seq, rules_revision = least(rules_revision, 3)
           FROM (SELECT app, version, min(seq) AS seq FROM changes GROUP BY app, version) first
           WHERE (first.app, first.version) = (v.app, v.version)"""
    )
    # Each size is unknown until its version is derived again.
    op.execute(sa.text("UPDATE cards SET card = left(card, -1) || :end").bindparams(end=',"download_size":null}'))
    op.create_table(
        "samples",
        sa.Column("app", sa.BigInteger(), sa.ForeignKey("apps.number"), primary_key=True, autoincrement=False),
        sa.Column("digest", key, primary_key=True),
        sa.Column("version", sa.Integer(), primary_key=True),
        sa.Column("size", sa.Integer(), primary_key=True),
    )
    op.create_table(
        "claims",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("app", sa.BigInteger(), sa.ForeignKey("apps.number")),
        sa.Column("version", sa.Integer()),
        sa.Column("list_name", key),
        sa.Column("kind", key, nullable=False),
        sa.Column("subject", key, nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("sha256", key),
        sa.Column("size", sa.BigInteger()),
        sa.Column("directory", sa.Text()),
        sa.Column("blocked_as", key),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("standing", sa.Boolean(), nullable=False),
    )
    for name, columns, where in (
        ("version", ["app", "version"], "app IS NOT NULL"),
        ("earlier", ["app", "subject", "since"], "app IS NOT NULL"),
        ("standing", ["app"], "standing"),
        ("list", ["list_name"], "list_name IS NOT NULL"),
        ("oldest", ["kind", "subject", "since", "id"], "standing"),
        ("oldest_unpinned", ["subject", "since", "id"], "standing AND kind = 'name' AND sha256 IS NULL"),
    ):
        op.create_index(f"ix_claims_{name}", "claims", columns, postgresql_where=sa.text(where))
