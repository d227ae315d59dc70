"""Erased apps lose their names, and what a replica of the first release wrote beside a later one is mended."""

from alembic import op

revision = "0014"
down_revision = "0013"

SERVED = """SELECT app, 'bundle' COLLATE "C" AS kind, version, sha256 AS digest, size
            FROM versions WHERE detail IS NOT NULL
            UNION ALL SELECT number, 'thumbnail', 0, thumbnail, thumbnail_size FROM apps WHERE thumbnail IS NOT NULL"""


def upgrade() -> None:
    op.execute(
        """UPDATE slugs SET slug = encode(sha256(convert_to(slug, 'UTF8')), 'hex')
           WHERE app IN (SELECT number FROM apps WHERE erased)"""
    )
    # Finishing these erasures again records them in the blob store, and deletes drafts there.
    op.execute("UPDATE apps SET slug = handle || '/' || id, erasing = true WHERE erased")

    op.execute(
        f"""WITH unfounded AS (
                SELECT app, kind, version, digest, size FROM blob_uses WHERE kind IN ('bundle', 'thumbnail')
                EXCEPT ({SERVED})
            ), gone AS (
                DELETE FROM blob_uses WHERE (app, kind, version, digest, size) IN (SELECT * FROM unfounded)
                RETURNING app, digest, size
            )
            INSERT INTO former_blobs (app, digest, size) SELECT * FROM gone ON CONFLICT DO NOTHING"""
    )
    op.execute(f"INSERT INTO blob_uses (app, kind, version, digest, size) ({SERVED}) ON CONFLICT DO NOTHING")
    op.execute(
        """UPDATE claims c SET standing = NOT standing FROM apps a
           WHERE a.number = c.app AND c.standing <> (a.status = 'live' AND c.version = a.version)"""
    )
