"""What advisories say, and each version's reach and nodes, which stay unknown until it is derived again."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("apps", sa.Column("public_reason", sa.Text(), nullable=False, server_default=sa.text("''")))
    op.add_column("apps", sa.Column("harmful", sa.Boolean(), nullable=False, server_default=sa.text("false")))
    op.add_column("versions", sa.Column("reach", ARRAY(sa.Text())))
    op.add_column("versions", sa.Column("node_facets", ARRAY(sa.BigInteger())))
    op.execute(sa.text("UPDATE cards SET card = left(card, -1) || :end").bindparams(end=',"reach":null}'))
    op.create_table(
        "mirrored_advisories",
        sa.Column("app", sa.BigInteger(), sa.ForeignKey("apps.number"), primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("harmful", sa.Boolean(), nullable=False),
        sa.Column("blocked", sa.Text()),
    )
