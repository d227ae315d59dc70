"""Verified names, featured apps, and what each app is based on. Every card gets the two marks."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.text("false"))


def upgrade() -> None:
    op.add_column("handles", _flag("verified"))
    op.create_index("ix_handles_verified", "handles", ["handle"], postgresql_where=sa.text("verified"))

    op.add_column("apps", _flag("featured"))
    op.add_column("apps", _flag("featured_at_source"))
    op.add_column("apps", _flag("verified_at_source"))
    op.add_column("apps", sa.Column("allowed_name", sa.Text()))
    op.add_column("apps", sa.Column("based_on_id", sa.Text(collation="C")))
    op.add_column("apps", sa.Column("based_on_version", sa.Integer()))
    op.create_index("ix_apps_featured", "apps", ["number"], postgresql_where=sa.text("featured"))
    op.create_index("ix_apps_verified", "apps", ["creator_name"], postgresql_where=sa.text("verified_at_source"))
    op.create_index("ix_apps_based_on", "apps", ["based_on_id"], postgresql_where=sa.text("based_on_id IS NOT NULL"))

    start = '{"verified":false,"featured":false,'
    op.execute(sa.text("UPDATE cards SET card = :start || substr(card, 2)").bindparams(start=start))
