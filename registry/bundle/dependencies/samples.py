from .. import fields
from . import deps

Sample = deps.Sample  # SHIM
DIGEST = fields.DIGEST  # SHIM
