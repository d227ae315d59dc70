"""A few words for a creator's page."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("handles", sa.Column("profile", sa.Text(), nullable=False, server_default=sa.text("''")))
