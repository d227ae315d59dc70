"""Names for keys, the sizes of dropped blobs, and where a thumbnail came from."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("creator_keys", sa.Column("name", sa.Text(), nullable=False, server_default=sa.text("''")))
    op.add_column("former_blobs", sa.Column("size", sa.BigInteger(), nullable=False, server_default=sa.text("0")))
    for name in ("thumbnail_lent", "thumbnail_chosen"):
        op.add_column("apps", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.text("false")))
    # Nothing recorded where a thumbnail came from. One that is an example's very poster goes with that example.
    op.execute(
        """UPDATE apps SET thumbnail_lent = true WHERE origin IS NULL AND thumbnail = (
               SELECT CAST(files AS json) -> 'poster' ->> 0 FROM examples
               WHERE app = apps.number AND position >= 0 AND pair IS DISTINCT FROM 'before'
                 AND CAST(files AS json) -> 'still' IS NOT NULL
               ORDER BY position LIMIT 1)"""
    )
