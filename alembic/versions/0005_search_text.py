"""Each version's folded search text; and no half of a surrogate pair in the JSON that replies are made of."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Whole pairs were stored as characters. Before an escape stands an even number of backslashes.
HALF_A_PAIR = r"(?<!\\)((?:\\\\)*)\\ud[89a-f][0-9a-f]{2}"


def upgrade() -> None:
    op.add_column("versions", sa.Column("search_text", sa.Text()))
    # Now, and not when each version is derived again: one such card makes a strict parser refuse a whole list.
    for table, column in (("versions", "pricing"), ("versions", "detail"), ("cards", "card")):
        mend = f"""UPDATE {table} SET {column} = regexp_replace({column}, :half, :whole, 'g')
                   WHERE strpos({column}, :start) > 0"""
        op.execute(sa.text(mend).bindparams(half=HALF_A_PAIR, whole="\\1\ufffd", start="\\ud"))
