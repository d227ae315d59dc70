"""Every limit on an app and on the files that go with it."""

MIB = 1024 * 1024

# Past these, input is refused.
MAX_BUNDLE_BYTES = 16 * MIB
MAX_THUMBNAIL_BYTES = 5 * MIB
MAX_PIXELS = 34_000_000  # an 8K frame fits
MAX_PICTURE_EDGE = 65_535  # as in a JPEG
MAX_PICTURE_PARTS = 50_000  # chunks or segments
MAX_JPEG_SCANS = 40  # encoders write up to about twenty
MAX_PACKED_CHUNKS = 40  # of a PNG's metadata
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
MAX_NODES = 5_000
MAX_WORKFLOW_NODES = 20_000
MAX_SUBGRAPH_DEPTH = 20
MAX_FORM_FIELDS = 500
MAX_DEPENDENCIES = 1_000
MAX_VERSION = 2_000_000_000
MAX_CHOSEN_VERSION = 1_000_000_000  # past this, versions only count up by one, so that nobody can use them up
MAX_PRICING = 4_000
MAX_PRICING_DEPTH = 16
MAX_IDENTIFIER = 255
MAX_TAGS = 20
MAX_TASKS = 8
MAX_VRAM_GB = 1_000
MAX_SAMPLES = 16
MAX_SAMPLE_BYTES = 16 * MIB
MAX_EXAMPLES = 8
MAX_EXAMPLE_BYTES = 16 * MIB
MAX_LANGUAGES = 20
MAX_PROFILE = 500
MAX_TRANSLATION_BYTES = 64 * 1024  # of all languages together
MAX_MODEL_BYTES = 10**13  # a larger size counts as unknown

# Past this, a new publish is refused. What is stored or installed already is not.
MAX_PROMPT_NAME = 1_000  # of a node's id or an input

# Past these, input is cut.
MAX_NAME = 120
MAX_DESCRIPTION = 4_000
MAX_HELP = 500
MAX_CREATOR_NAME = 60
MAX_CHOICES = 200
MAX_KEY_NAME = 60
MAX_TAG = 40
MAX_LICENSE = 120
MAX_CHANGELOG = 4_000
MAX_REASON = 500
MAX_WARNINGS = 50
MAX_EDITS = 5_000
MAX_EDIT = 300

THUMBNAIL_EDGE = 768
