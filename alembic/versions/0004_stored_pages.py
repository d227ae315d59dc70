"""For each version, what its pages show; and an index of restorations, for the change feed."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("summary", "description_html", "form_html", "needs_html"):
        op.add_column("versions", sa.Column(name, sa.Text()))
    op.add_column("versions", sa.Column("graph_svgz", sa.LargeBinary()))
    op.add_column("versions", sa.Column("workflow_start", sa.Integer()))
    op.add_column("versions", sa.Column("workflow_end", sa.Integer()))
    op.create_index("ix_changes_restores", "changes", ["app", "seq"], postgresql_where=sa.text("kind = 'restore'"))
