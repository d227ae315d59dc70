"""Each app's card, ready as JSON."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "cards",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("card", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app"),
    )
    op.execute(
        """INSERT INTO cards SELECT a.number, CAST(row_to_json(fields) AS text)
           FROM apps a JOIN ranks r ON r.app = a.number JOIN versions v ON v.app = a.number AND v.version = a.version,
           LATERAL (
               SELECT a.id, a.slug, v.name, v.description, a.creator_name AS creator, a.version, v.hide_workflow,
                      r.nsfw, v.hosted_only, CAST(v.pricing AS json) AS pricing, a.created_at, a.updated_at, v.sha256,
                      a.thumbnail IS NOT NULL AS has_thumbnail, a.handle, a.tags
           ) fields"""
    )
