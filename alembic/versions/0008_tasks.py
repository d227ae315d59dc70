"""Tasks, the terms that wishes find apps by, and a size to filter by. Each app gets them as it is derived again."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("apps", sa.Column("tasks", ARRAY(sa.Text()), server_default=sa.text("'{}'"), nullable=False))
    op.add_column("versions", sa.Column("tasks", ARRAY(sa.Text())))
    op.add_column("versions", sa.Column("wish_terms", ARRAY(sa.Integer())))
    op.add_column("search", sa.Column("download_size", sa.BigInteger()))
    op.execute(sa.text("UPDATE cards SET card = left(card, -1) || :end").bindparams(end=',"tasks":[]}'))
    op.create_table(
        "wish_terms",
        sa.Column("app", sa.BigInteger(), sa.ForeignKey("apps.number"), primary_key=True, autoincrement=False),
        sa.Column("tasks", ARRAY(sa.Text()), nullable=False),
        sa.Column("terms", ARRAY(sa.Integer()), nullable=False),
    )
    op.create_index(
        "ix_wish_terms", "wish_terms", ["terms"], postgresql_using="gin", postgresql_with={"fastupdate": "off"}
    )
