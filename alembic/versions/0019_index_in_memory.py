"""Each process indexes search in its memory, and follows the stamps of changed rows. Postgres's own indexes go."""

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    # A new table gives the space of the old one back, which dropping a column would not.
    op.execute(
        """CREATE TABLE new_search AS
           SELECT s.app, s.facets, s.name, s.prose, s.parts, s.download_size,
                  coalesce(w.terms, '{}') AS wish_terms, CAST(0 AS bigint) AS stamp
           FROM search s LEFT JOIN wish_terms w USING (app) ORDER BY s.app"""
    )
    op.execute("DROP TABLE search, wish_terms")
    op.execute("ALTER TABLE new_search RENAME TO search")
    op.execute(
        """ALTER TABLE search ADD PRIMARY KEY (app), ADD FOREIGN KEY (app) REFERENCES apps (number),
           ALTER facets SET NOT NULL, ALTER name SET NOT NULL, ALTER prose SET NOT NULL, ALTER parts SET NOT NULL,
           ALTER wish_terms SET NOT NULL, ALTER stamp SET NOT NULL, ALTER stamp SET DEFAULT 0"""
    )
    op.create_index("ix_search_facets", "search", ["facets"], postgresql_using="gin")

    op.execute("ALTER TABLE ranks ADD stamp bigint NOT NULL DEFAULT 0")
    op.create_index("ix_ranks_stamp", "ranks", ["stamp"])
    op.execute(
        """CREATE FUNCTION stamp_row() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN
               NEW.stamp := CAST(CAST(pg_current_xact_id() AS text) AS bigint);
               RETURN NEW;
           END $$"""
    )
    for table in ("ranks", "search"):
        op.execute(f"CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION stamp_row()")
