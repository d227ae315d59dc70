"""Examples, and translated names and descriptions."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("apps", sa.Column("preview", sa.Text()))
    op.add_column("versions", sa.Column("translated", sa.Text()))
    op.execute(sa.text("UPDATE cards SET card = left(card, -1) || :end").bindparams(end=',"preview":null}'))
    op.create_table(
        "examples",
        sa.Column("app", sa.BigInteger(), sa.ForeignKey("apps.number"), primary_key=True, autoincrement=False),
        sa.Column("position", sa.SmallInteger(), primary_key=True),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("width", sa.Integer()),
        sa.Column("height", sa.Integer()),
        sa.Column("files", sa.Text(), nullable=False),
        sa.Column("pair", sa.Text()),
    )
