"""Reports get a kind and a contact, many apps can be cleared at once, and what was erased is barred."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

KEY = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "clearances",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("undone_at", sa.BigInteger()),
    )
    op.create_table(
        "cleared_apps",
        sa.Column("app", sa.BigInteger(), sa.ForeignKey("apps.number"), primary_key=True, autoincrement=False),
        sa.Column("clearance", sa.BigInteger(), sa.ForeignKey("clearances.id"), nullable=False, index=True),
    )
    op.create_table(
        "cleared_creators",
        sa.Column("creator_id", KEY, sa.ForeignKey("creators.id"), primary_key=True),
        sa.Column("clearance", sa.BigInteger(), sa.ForeignKey("clearances.id"), nullable=False, index=True),
    )

    op.add_column("reports", sa.Column("kind", sa.Text(), nullable=False, server_default=sa.text("'other'")))
    op.add_column("reports", sa.Column("contact", sa.Text()))
    op.add_column("reports", sa.Column("clearance", sa.BigInteger(), sa.ForeignKey("clearances.id")))
    op.create_index("ix_reports_contact", "reports", ["resolved_at"], postgresql_where=sa.text("contact IS NOT NULL"))

    op.create_table(
        "bars",
        sa.Column("app_id", KEY, primary_key=True),
        sa.Column("app_created_at", sa.BigInteger(), primary_key=True),
        sa.Column("digest", KEY, primary_key=True, index=True),
    )
    op.add_column("versions", sa.Column("content_digest", KEY))
    op.create_index("ix_versions_content_digest", "versions", ["content_digest"])
