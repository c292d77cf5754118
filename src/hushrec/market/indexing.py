"""From rows with ids to the sparse matrix that models take."""

from hushrec.arrays import Array
from hushrec.data.ids import Ids
from hushrec.data.ratings import Ratings
from hushrec.models.rows import Rows


def rows_of(ratings: Ratings, values: Array, users: Ids, items: Ids) -> Rows:
    """`users` and `items` must hold all of the ratings' ids."""
    codes = ratings.users.codes_in(users), ratings.items.codes_in(items)
    return Rows.from_sorted(*codes, values, (len(users), len(items)))
