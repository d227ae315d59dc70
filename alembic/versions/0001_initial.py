"""The first schema."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0001"
down_revision = None

KEY = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "audit_log",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", KEY, nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_audit_log_subject", "audit_log", ["subject"])
    op.create_table(
        "blocklist",
        sa.Column("kind", KEY, nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "name"),
    )
    op.create_table(
        "creators",
        sa.Column("id", KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("ban_reason", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "facts",
        sa.Column("name", KEY, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "rate_limits",
        sa.Column("bucket", sa.LargeBinary(), nullable=False),
        sa.Column("full_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("bucket"),
        prefixes=["UNLOGGED"],
    )
    op.create_table(
        "words",
        sa.Column("word", KEY, nullable=False),
        sa.Column("uses", sa.Integer(), nullable=False),
        sa.Column("variants", postgresql.ARRAY(sa.Integer()), nullable=False),
        sa.PrimaryKeyConstraint("word"),
    )
    op.create_index(
        "ix_words_variants", "words", ["variants"], postgresql_using="gin", postgresql_with={"fastupdate": "off"}
    )
    op.create_table(
        "apps",
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("id", KEY, nullable=False),
        sa.Column("creator_id", KEY, nullable=True),
        sa.Column("origin", sa.Text(), nullable=True),
        sa.Column("creator_name", sa.Text(), nullable=False),
        sa.Column("handle", KEY, nullable=False),
        sa.Column("slug", KEY, nullable=False),
        sa.Column("tags", postgresql.ARRAY(sa.Text()), server_default=sa.text("'{}'"), nullable=False),
        sa.Column("license", sa.Text(), server_default=sa.text("''"), nullable=False),
        sa.Column("thumbnail", KEY, nullable=True),
        sa.Column("thumbnail_size", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("nsfw_declared", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("nsfw_marked", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("unpublished", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("takedown_reason", sa.Text(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("updated_at", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("status", sa.Text(), server_default=sa.text("'live'"), nullable=False),
        sa.ForeignKeyConstraint(["creator_id"], ["creators.id"]),
        sa.PrimaryKeyConstraint("number"),
        sa.UniqueConstraint("id"),
    )
    op.create_index("ix_apps_creator_id", "apps", ["creator_id"])
    op.create_index("ix_apps_thumbnail", "apps", ["thumbnail"], postgresql_where=sa.text("thumbnail IS NOT NULL"))
    op.create_table(
        "creator_keys",
        sa.Column("key_hash", KEY, nullable=False),
        sa.Column("creator_id", KEY, nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["creator_id"], ["creators.id"]),
        sa.PrimaryKeyConstraint("key_hash"),
    )
    op.create_index("ix_creator_keys_creator_id", "creator_keys", ["creator_id"])
    op.create_table(
        "handles",
        sa.Column("handle", KEY, nullable=False),
        sa.Column("creator_id", KEY, nullable=True),
        sa.Column("display_name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["creator_id"], ["creators.id"]),
        sa.PrimaryKeyConstraint("handle"),
    )
    op.create_index("ix_handles_creator_id", "handles", ["creator_id"])
    op.create_table(
        "changes",
        sa.Column("seq", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=True),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_table(
        "daily",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("stars", sa.Integer(), nullable=False),
        sa.Column("runs", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app", "day"),
    )
    op.create_table(
        "points",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("event", sa.LargeBinary(), nullable=False),
        sa.Column("address", sa.LargeBinary(), nullable=True),
        sa.Column("points", sa.SmallInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app", "event"),
    )
    op.create_index("ix_points_address", "points", ["app", "address"], postgresql_where=sa.text("address IS NOT NULL"))
    op.create_index("ix_points_expires_at", "points", ["expires_at"])
    op.create_table(
        "ranks",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("nsfw", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("stars", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("runs", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("score", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("popularity", sa.BigInteger(), sa.Computed("3 * stars + runs", persisted=True), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app"),
    )
    op.create_index("ix_ranks_created_at", "ranks", ["created_at", "app"], postgresql_where=sa.text("listed"))
    op.create_index("ix_ranks_popularity", "ranks", ["popularity", "app"], postgresql_where=sa.text("listed"))
    op.create_index("ix_ranks_score", "ranks", ["score", "app"], postgresql_where=sa.text("listed"))
    op.create_index("ix_ranks_stars", "ranks", ["stars", "app"], postgresql_where=sa.text("listed"))
    op.create_table(
        "reports",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("resolved_at", sa.BigInteger(), nullable=True),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_reports_open", "reports", ["app"], postgresql_where=sa.text("resolved_at IS NULL"))
    op.create_table(
        "run_marks",
        sa.Column("day", sa.Integer(), nullable=False),
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("marker", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("day", "app", "marker"),
    )
    op.create_table(
        "search",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("facets", postgresql.ARRAY(sa.BigInteger()), nullable=False),
        sa.Column("name", KEY, nullable=False),
        sa.Column("prose", KEY, nullable=False),
        sa.Column("parts", KEY, nullable=False),
        sa.Column("terms", postgresql.TSVECTOR(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app"),
    )
    op.create_index(
        "ix_search_terms", "search", ["terms"], postgresql_using="gin", postgresql_with={"fastupdate": "off"}
    )
    op.create_table(
        "slugs",
        sa.Column("slug", KEY, nullable=False),
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("slug"),
    )
    op.create_index("ix_slugs_app", "slugs", ["app"])
    op.create_table(
        "stars",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("key_hash", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app", "key_hash"),
    )
    op.create_table(
        "versions",
        sa.Column("app", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("sha256", KEY, nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("changelog", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("yanked", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("hide_workflow", sa.Boolean(), nullable=False),
        sa.Column("hosted_only", sa.Boolean(), nullable=False),
        sa.Column("pricing", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["app"], ["apps.number"]),
        sa.PrimaryKeyConstraint("app", "version"),
    )
    op.create_index("ix_versions_sha256", "versions", ["sha256"])
    # Searches read the other columns of many rows, and the terms only through their index.
    op.execute(
        """ALTER TABLE search ALTER terms SET STORAGE EXTERNAL, ALTER facets SET STORAGE MAIN,
           ALTER name SET STORAGE MAIN, ALTER prose SET STORAGE MAIN, ALTER parts SET STORAGE MAIN"""
    )
    op.execute(
        """CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql
           AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$"""
    )
    op.execute(
        """CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
           FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change()"""
    )
    op.execute("INSERT INTO facts VALUES ('address_key', gen_random_uuid()::text || gen_random_uuid()::text)")
