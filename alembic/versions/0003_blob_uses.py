"""One table of the blobs in use, and for each version the revision of the rules that derived its detail."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "blob_uses",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("digest", KEY, nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app", "kind", "version", "digest"),
    )
    op.execute(
        """INSERT INTO blob_uses (app, kind, version, digest, size)
           SELECT app, 'bundle', version, sha256, size FROM versions WHERE detail IS NOT NULL
           UNION ALL SELECT number, 'thumbnail', 0, thumbnail, thumbnail_size FROM apps WHERE thumbnail IS NOT NULL"""
    )
    op.create_index("ix_blob_uses_digest", "blob_uses", ["digest"])
    op.add_column("versions", sa.Column("rules_revision", sa.SmallInteger(), server_default="0", nullable=False))
    op.create_index(
        "ix_versions_rules",
        "versions",
        ["rules_revision", "app", "version"],
        postgresql_where=sa.text("detail IS NOT NULL"),
    )
