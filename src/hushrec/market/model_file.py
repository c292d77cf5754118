"""Saving and loading what a recommender knows."""

from typing import Any

import polars as pl
from pydantic import ValidationError

from hushrec.container import pack, read_container, unpack
from hushrec.data.ids import Ids
from hushrec.errors import HushrecError
from hushrec.files import PathLike
from hushrec.market.state import State, Summary
from hushrec.models import SAVED_KINDS

FORMAT = "hushrec-model"
VERSION = 1
FITTED = "fitted."
_STATE_ARRAYS = ("seen_starts", "seen_items", "item_basis", "general_scores")
_REMEDY = "Copy it again, or train a new one."


def pack_state(state: State) -> bytes:
    return pack(FORMAT, VERSION, parts_of(state))


def parts_of(state: State) -> dict[str, Any]:
    fitted = state.fitted
    if SAVED_KINDS.get(fitted.kind) is not type(fitted):
        raise HushrecError(
            f"{type(fitted).__name__} cannot be saved, because a model file holds no code. "
            "Have fit return hushrec.models.Factors, or train again when you need the model."
        )
    return {
        "summary": state.summary,
        "kind": fitted.kind,
        "users": state.users.names,
        "items": state.items.names,
        "details": state.details.to_dict(as_series=False),
        **{name: getattr(state, name) for name in _STATE_ARRAYS},
        **{FITTED + name: array for name, array in fitted.arrays().items()},
    }


def load_state(path: PathLike) -> State:
    return unpack_state(read_container(path), path)


def unpack_state(content: bytes, path: PathLike) -> State:
    try:
        return state_from(unpack(content, path, FORMAT, VERSION, _REMEDY))
    except (KeyError, TypeError, ValidationError):
        raise HushrecError(f"{path} holds a kind of model that this release cannot read. Upgrade hushrec.") from None


def state_from(parts: dict[str, Any]) -> State:
    parameters = {name.removeprefix(FITTED): array for name, array in parts.items() if name.startswith(FITTED)}
    return State(
        summary=Summary.model_validate(parts["summary"]),
        fitted=SAVED_KINDS[parts["kind"]].from_arrays({name: parts[name] for name in _STATE_ARRAYS} | parameters),
        users=Ids(parts["users"]),
        items=Ids(parts["items"]),
        details=pl.DataFrame(parts["details"], schema=dict.fromkeys(parts["details"], pl.String)),
        **{name: parts[name] for name in _STATE_ARRAYS},
    )
