"""The schema as it stands after the last migration. Times are Unix seconds; days count from 1970, in UTC."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Computed,
    Double,
    ForeignKey,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY

metadata = MetaData()
# Compared bytewise, whatever the database's locale.
_Key = Text(collation="C")


def _required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    if default is None:
        return Column(name, kind, nullable=False)
    return Column(name, kind, nullable=False, server_default=text(default))


def _computed(name: str, expression: str) -> Column[int]:
    return Column(name, BigInteger, Computed(expression, persisted=True), nullable=False)


def _serial(name: str) -> Column[int]:
    return Column(name, BigInteger, Identity(), primary_key=True)


def _app(**options: Any) -> Column[int]:
    return Column("app", BigInteger, ForeignKey("apps.number"), nullable=False, autoincrement=False, **options)


def _stamp() -> Column[int]:
    """A trigger sets it to the transaction that wrote the row, for `search.follower`."""
    return _required("stamp", BigInteger, "0")


def _partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, postgresql_where=text(where))


facts = Table("facts", metadata, Column("name", _Key, primary_key=True), _required("value", Text))

creators = Table(
    "creators",
    metadata,
    Column("id", _Key, primary_key=True),  # the SHA-256 of their first key
    _required("created_at", BigInteger),
    Column("ban_reason", Text),
)

creator_keys = Table(
    "creator_keys",
    metadata,
    Column("key_hash", _Key, primary_key=True),
    Column("creator_id", _Key, ForeignKey("creators.id"), nullable=False, index=True),
    _required("created_at", BigInteger),
    Column("revoked_at", BigInteger),
    _required("scope", Text, "'full'"),
    Column("app_ids", ARRAY(Text)),  # the only ones that it may publish
    _required("name", Text, "''"),
)

access_tokens = Table(
    "access_tokens",
    metadata,
    Column("token_hash", _Key, primary_key=True),
    _required("name", _Key),
    _required("scope", Text),
    _required("unlimited", Boolean),
    _required("created_at", BigInteger),
    Column("expires_at", BigInteger),
    Column("last_used_at", BigInteger),
    Column("revoked_at", BigInteger),
    Index("ix_access_tokens_name", "name", unique=True, postgresql_where=text("revoked_at IS NULL")),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id_hash", _Key, primary_key=True),
    _required("data", LargeBinary),
    _required("expires_at", BigInteger),
)

handles = Table(
    "handles",
    metadata,
    Column("handle", _Key, primary_key=True),
    Column("creator_id", _Key, ForeignKey("creators.id"), index=True),  # null when mirrored
    _required("display_name", Text),
    Column("profile", Text, nullable=False, server_default=text("''")),
    _required("verified", Boolean, "false"),  # a moderator vouches for it, under exactly its display name
    _partial_index("ix_handles_verified", "handle", where="verified"),
)

apps = Table(
    "apps",
    metadata,
    _serial("number"),
    Column("id", _Key, nullable=False, unique=True),
    Column("creator_id", _Key, ForeignKey("creators.id"), index=True),  # null when mirrored
    Column("origin", Text),  # the registry it is mirrored from
    _required("creator_name", Text),
    _required("handle", _Key),
    _required("slug", _Key),
    _required("tags", ARRAY(Text), "'{}'"),
    _required("tasks", ARRAY(Text), "'{}'"),  # as its creator set them; if empty, its version's count
    _required("license", Text, "''"),
    Column("thumbnail", _Key),
    _required("thumbnail_size", Integer, "0"),
    _required("nsfw_declared", Boolean, "false"),
    _required("nsfw_marked", Boolean, "false"),
    _required("unpublished", Boolean, "false"),
    Column("takedown_reason", Text),
    _required("created_at", BigInteger),
    _required("updated_at", BigInteger),
    # These two follow from the rest, and services.catalogue.indexes keeps them.
    _required("version", Integer, "0"),
    _required("status", Text, "'live'"),
    _required("erased", Boolean, "false"),
    _required("erasing", Boolean, "false"),  # its blobs or words may still be there
    Column("preview", Text),  # its card's, as JSON, which follows from its examples
    _required("thumbnail_lent", Boolean, "false"),  # it is an example's poster, and goes when that example does
    _required("thumbnail_chosen", Boolean, "false"),  # its creator set or removed it, so nothing replaces it unasked
    # Advisories tell these two of a takedown or an erasure, and never `takedown_reason`.
    _required("public_reason", Text, "''"),
    _required("harmful", Boolean, "false"),
    _required("held", Boolean, "false"),  # no moderator has approved it yet, so it has never been public
    _required("featured", Boolean, "false"),
    # These two are what a mirror's source last said.
    _required("featured_at_source", Boolean, "false"),
    _required("verified_at_source", Boolean, "false"),
    Column("allowed_name", Text),  # a creator name that a moderator let stand, though it looks like a verified one
    Column("based_on_id", _Key),  # no foreign key, since a mirror may lack that app
    Column("based_on_version", Integer),
    _partial_index("ix_apps_featured", "number", where="featured"),
    _partial_index("ix_apps_verified", "creator_name", where="verified_at_source"),
    _partial_index("ix_apps_based_on", "based_on_id", where="based_on_id IS NOT NULL"),
    _partial_index("ix_apps_erasing", "number", where="erasing"),
    _partial_index("ix_apps_thumbnail", "thumbnail", where="thumbnail IS NOT NULL"),
)

# The addresses that each app was published from of late. No backup has them.
origins = Table(
    "origins",
    metadata,
    _app(primary_key=True),
    Column("address", LargeBinary, primary_key=True, index=True),  # a keyed hash
    _required("loopback", Boolean, "false"),
    Column("expires_at", BigInteger, nullable=False, index=True),
)

slugs = Table("slugs", metadata, Column("slug", _Key, primary_key=True), _app(index=True))

versions = Table(
    "versions",
    metadata,
    _app(primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("sha256", _Key, nullable=False, index=True),
    _required("size", Integer),
    _required("changelog", Text),
    _required("created_at", BigInteger),
    _required("yanked", Boolean, "false"),
    _required("withdrawn", Boolean, "false"),
    _required("name", Text),
    _required("description", Text),
    _required("hide_workflow", Boolean),
    _required("hosted_only", Boolean),
    Column("pricing", Text),
    # JSON as text, since jsonb rejects \u0000. Null if withdrawn before a mirror could fetch the bundle.
    Column("detail", Text),
    Column("search_text", Text),  # as `search.entries.Folded` writes it
    _required("rules_revision", SmallInteger, "0"),  # of the rules that derived `detail` from the bundle
    # The rest of `versions.Derived`.
    Column("summary", Text),
    Column("description_html", Text),
    Column("outline", Text),
    Column("graph_svgz", LargeBinary),
    Column("workflow_start", Integer),
    Column("workflow_end", Integer),
    Column("download_size", BigInteger),
    Column("tasks", ARRAY(Text)),
    Column("wish_terms", ARRAY(Integer)),
    Column("translated", Text),
    Column("reach", ARRAY(Text)),
    Column("node_facets", ARRAY(BigInteger)),
    Column("graph_digest", _Key, index=True),
    Column("content_digest", _Key, index=True),
    Column("arrival", BigInteger),  # where the change feed stood when it came here, which no publisher can choose
    _partial_index("ix_versions_rules", "rules_revision", "app", "version", where="detail IS NOT NULL"),
)

# The samples that each version names, uploaded or not.
samples = Table(
    "samples",
    metadata,
    _app(primary_key=True),
    Column("digest", _Key, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("size", Integer, primary_key=True),
)

examples = Table(
    "examples",
    metadata,
    _app(primary_key=True),
    Column("position", SmallInteger, primary_key=True),  # negative while it is uploaded and not yet shown
    # `examples.StoredExample`.
    _required("id", _Key),
    _required("media_type", Text),
    Column("width", Integer),
    Column("height", Integer),
    _required("files", Text),
    Column("pair", Text),
)

# Each is made by a version of an app, or by a list that the operator loaded.
claims = Table(
    "claims",
    metadata,
    _serial("id"),
    Column("app", BigInteger, ForeignKey("apps.number")),
    Column("version", Integer),
    Column("list_name", _Key),
    # `claims.Claim`.
    _required("kind", _Key),
    _required("subject", _Key),
    _required("answer", Text),
    Column("sha256", _Key),
    Column("size", BigInteger),
    Column("directory", Text),
    Column("blocked_as", _Key),
    _required("since", BigInteger),  # the arrival of the app's first version that made it
    _required("standing", Boolean),  # a list's, or of a listed app's latest version
    _partial_index("ix_claims_version", "app", "version", where="app IS NOT NULL"),
    _partial_index("ix_claims_earlier", "app", "subject", "since", where="app IS NOT NULL"),
    _partial_index("ix_claims_standing", "app", where="standing"),
    _partial_index("ix_claims_list", "list_name", where="list_name IS NOT NULL"),
    _partial_index("ix_claims_oldest", "kind", "subject", "since", "id", where="standing"),
    _partial_index(
        "ix_claims_oldest_unpinned", "subject", "since", "id", where="standing AND kind = 'name' AND sha256 IS NULL"
    ),
)

# Why each blob is kept. One that has no row here is an orphan.
blob_uses = Table(
    "blob_uses",
    metadata,
    _app(primary_key=True),
    Column("kind", _Key, primary_key=True),
    Column("version", Integer, primary_key=True),  # 0 for a blob of the app as a whole
    Column("digest", _Key, primary_key=True, index=True),
    _required("size", BigInteger),
)

# Blobs that an app no longer uses and that may still be stored, so that quotas and erasures can find them.
former_blobs = Table(
    "former_blobs",
    metadata,
    _app(primary_key=True),
    Column("digest", _Key, primary_key=True, index=True),
    _required("size", BigInteger, "0"),
)

# Narrow and apart from the metadata, because every star and run rewrites a row.
ranks = Table(
    "ranks",
    metadata,
    _app(primary_key=True),
    _required("listed", Boolean),
    _required("nsfw", Boolean),
    _required("created_at", BigInteger),
    _required("stars", BigInteger, "0"),
    _required("runs", BigInteger, "0"),
    _required("score", BigInteger, "0"),
    # These are part of the totals that a card shows, and lift the app in no order.
    _required("uncounted_stars", BigInteger, "0"),
    _required("uncounted_runs", BigInteger, "0"),
    _computed("counted_stars", "stars - uncounted_stars"),
    _computed("popularity", "3 * (stars - uncounted_stars) + runs - uncounted_runs"),
    _stamp(),
    Index("ix_ranks_stamp", "stamp"),
    _partial_index("ix_ranks_created_at", "created_at", "app", where="listed"),
    _partial_index("ix_ranks_counted_stars", "counted_stars", "app", where="listed"),
    _partial_index("ix_ranks_score", "score", "app", where="listed"),
    _partial_index("ix_ranks_popularity", "popularity", "app", where="listed"),
)

# JSON for all of an app's card but its counters. Building cards took a third of a list page's time.
cards = Table("cards", metadata, _app(primary_key=True), _required("card", Text))

search = Table(
    "search",
    metadata,
    _app(primary_key=True),
    _required("facets", ARRAY(BigInteger)),
    _required("name", _Key),
    _required("prose", _Key),
    _required("parts", _Key),
    Column("download_size", BigInteger),
    _required("wish_terms", ARRAY(Integer)),
    _stamp(),
    Index("ix_search_facets", "facets", postgresql_using="gin"),  # for the blocklist; a search reads none
)

words = Table(
    "words",
    metadata,
    Column("word", _Key, primary_key=True),
    _required("uses", Integer),
    _required("variants", ARRAY(Integer)),
    Index("ix_words_variants", "variants", postgresql_using="gin", postgresql_with={"fastupdate": "off"}),
)

stars = Table(
    "stars",
    metadata,
    _app(primary_key=True),
    Column("key_hash", LargeBinary, primary_key=True, index=True),
    _required("created_at", BigInteger),
    _required("counted", Boolean, "true"),
)

run_marks = Table(
    "run_marks",
    metadata,
    Column("day", Integer, primary_key=True),
    _app(primary_key=True),
    Column("marker", LargeBinary, primary_key=True),
)

# One row for each event that is scored just now. An app's score is the sum of its rows.
points = Table(
    "points",
    metadata,
    _app(primary_key=True),
    Column("event", LargeBinary, primary_key=True),  # a star's key hash; random for a run
    Column("address", LargeBinary),
    _required("points", SmallInteger),
    Column("expires_at", BigInteger, nullable=False, index=True),
    _partial_index("ix_points_address", "address", where="address IS NOT NULL"),
)

daily = Table(
    "daily",
    metadata,
    _app(primary_key=True),
    Column("day", Integer, primary_key=True),
    _required("stars", Integer),
    _required("runs", BigInteger),
    _required("uncounted_runs", BigInteger, "0"),
)

changes = Table(
    "changes",
    metadata,
    _serial("seq"),
    _app(),
    _required("kind", Text),
    Column("version", Integer),
    _required("created_at", BigInteger),
    _partial_index("ix_changes_restores", "app", "seq", where="kind = 'restore'"),
)

reports = Table(
    "reports",
    metadata,
    _serial("id"),
    _app(),
    _required("reason", Text),
    _required("created_at", BigInteger),
    Column("resolved_at", BigInteger),
    _required("kind", Text, "'other'"),
    Column("contact", Text),  # the reporter's, until some time after the report is closed
    Column("clearance", BigInteger, ForeignKey("clearances.id")),  # the one that closed it
    _partial_index("ix_reports_open", "app", where="resolved_at IS NULL"),
    _partial_index("ix_reports_contact", "resolved_at", where="contact IS NOT NULL"),
)

# Each took down or banned many at once.
clearances = Table(
    "clearances",
    metadata,
    _serial("id"),
    _required("created_at", BigInteger),
    _required("actor", Text),
    _required("reason", Text),
    Column("undone_at", BigInteger),
)

# These two hold what undoing a clearance would restore. A later decision about an app or a creator deletes its row.
cleared_apps = Table(
    "cleared_apps",
    metadata,
    _app(primary_key=True),
    Column("clearance", BigInteger, ForeignKey("clearances.id"), nullable=False, index=True),
)

cleared_creators = Table(
    "cleared_creators",
    metadata,
    Column("creator_id", _Key, ForeignKey("creators.id"), primary_key=True),
    Column("clearance", BigInteger, ForeignKey("clearances.id"), nullable=False, index=True),
)

# Digests of what was erased and may not be uploaded again. After a restore, the app may have no row here.
bars = Table(
    "bars",
    metadata,
    Column("app_id", _Key, primary_key=True),
    Column("app_created_at", BigInteger, primary_key=True),
    Column("digest", _Key, primary_key=True, index=True),
)

blocklist = Table(
    "blocklist",
    metadata,
    Column("kind", _Key, primary_key=True),
    Column("name", _Key, primary_key=True),
    _required("reason", Text),
    _required("created_at", BigInteger),
)

# What a mirror's source says of the copies. Any kind but `blocked` holds for every version of its app.
mirrored_advisories = Table(
    "mirrored_advisories",
    metadata,
    _app(primary_key=True),
    Column("version", Integer, primary_key=True),
    _required("kind", Text),
    _required("reason", Text),
    _required("harmful", Boolean),
    Column("blocked", Text),
)

# A trigger refuses UPDATE, DELETE and TRUNCATE.
audit_log = Table(
    "audit_log",
    metadata,
    _serial("id"),
    _required("created_at", BigInteger),
    _required("actor", Text),
    _required("action", Text),
    Column("subject", _Key, nullable=False, index=True),
    _required("detail", Text),
)

rate_limits = Table(
    "rate_limits",
    metadata,
    Column("bucket", LargeBinary, primary_key=True),
    _required("full_at", Double),
    prefixes=["UNLOGGED"],
)
