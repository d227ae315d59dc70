"""A version's form and needs as data, since pages have several languages; and an index for a visitor's stars."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.drop_column("versions", "form_html")
    op.drop_column("versions", "needs_html")
    op.add_column("versions", sa.Column("outline", sa.Text()))
    op.create_index("ix_stars_key_hash", "stars", ["key_hash"])
