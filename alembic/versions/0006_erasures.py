"""Erased apps, the blobs that apps used to have, and leave for a database with apps to claim its old blob store."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for name in ("erased", "erasing"):
        op.add_column("apps", sa.Column(name, sa.Boolean(), server_default=sa.text("false"), nullable=False))
    op.create_index("ix_apps_erasing", "apps", ["number"], postgresql_where=sa.text("erasing"))
    op.create_table(
        "former_blobs",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("digest", sa.Text(collation="C"), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app", "digest"),
    )
    op.create_index("ix_former_blobs_digest", "former_blobs", ["digest"])
    op.execute("INSERT INTO facts SELECT 'may_inherit_store', 'yes' WHERE EXISTS (SELECT FROM apps)")
