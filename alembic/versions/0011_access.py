"""Access tokens, browsers' sessions, and creator keys with less power. The keys that exist keep all of theirs."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0011"
down_revision = "0010"

_Key = sa.Text(collation="C")


def upgrade() -> None:
    op.add_column("creator_keys", sa.Column("scope", sa.Text(), nullable=False, server_default=sa.text("'full'")))
    op.add_column("creator_keys", sa.Column("app_ids", ARRAY(sa.Text())))
    op.create_table(
        "access_tokens",
        sa.Column("token_hash", _Key, primary_key=True),
        sa.Column("name", _Key, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("unlimited", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
        sa.Column("last_used_at", sa.BigInteger()),
        sa.Column("revoked_at", sa.BigInteger()),
    )
    op.create_index(
        "ix_access_tokens_name", "access_tokens", ["name"], unique=True, postgresql_where=sa.text("revoked_at IS NULL")
    )
    op.create_table(
        "sessions",
        sa.Column("id_hash", _Key, primary_key=True),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
    )
