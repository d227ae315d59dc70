"""Where apps came from, which events count towards a rank, and apps that are held for review.

Every earlier event counts. A version's graph has no digest until it is derived again.
"""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "origins",
        sa.Column("app", sa.BigInteger(), sa.ForeignKey("apps.number"), primary_key=True, autoincrement=False),
        sa.Column("address", sa.LargeBinary(), primary_key=True, index=True),
        sa.Column("loopback", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("expires_at", sa.BigInteger(), nullable=False, index=True),
    )
    op.add_column("apps", sa.Column("held", sa.Boolean(), nullable=False, server_default=sa.text("false")))
    op.add_column("versions", sa.Column("graph_digest", sa.Text(collation="C")))
    op.create_index("ix_versions_graph_digest", "versions", ["graph_digest"])

    op.add_column("stars", sa.Column("counted", sa.Boolean(), nullable=False, server_default=sa.text("true")))
    op.add_column("daily", sa.Column("uncounted_runs", sa.BigInteger(), nullable=False, server_default=sa.text("0")))
    op.drop_index("ix_points_address", "points")
    op.create_index("ix_points_address", "points", ["address"], postgresql_where=sa.text("address IS NOT NULL"))

    op.drop_index("ix_ranks_stars", "ranks")
    op.drop_column("ranks", "popularity")
    op.execute(
        """ALTER TABLE ranks
           ADD uncounted_stars bigint NOT NULL DEFAULT 0,
           ADD uncounted_runs bigint NOT NULL DEFAULT 0,
           ADD counted_stars bigint NOT NULL GENERATED ALWAYS AS (stars - uncounted_stars) STORED,
           ADD popularity bigint NOT NULL
               GENERATED ALWAYS AS (3 * (stars - uncounted_stars) + runs - uncounted_runs) STORED"""
    )
    op.create_index("ix_ranks_counted_stars", "ranks", ["counted_stars", "app"], postgresql_where=sa.text("listed"))
    op.create_index("ix_ranks_popularity", "ranks", ["popularity", "app"], postgresql_where=sa.text("listed"))
