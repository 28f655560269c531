"""Access tokens. Only their hashes are stored."""

import secrets
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from ranvier.schemas.dates import now_us
from ranvier.store.database import Transaction
from ranvier.store.tables import tokens

_ROLE = select(tokens.c.role).where(tokens.c.digest == bindparam("digest"))
_HANDLE_BYTES = 4


class Grant(NamedTuple):
    handle: str
    """The start of the token's hash, which names it without giving it away."""
    role: str
    name: str
    at_us: int


def create(transaction: Transaction, role: str, name: str) -> str:
    token = f"rnv_{secrets.token_urlsafe(32)}"
    transaction.append(tokens, [(_digest(token), role, name, now_us())])
    return token


def role_of(transaction: Transaction, token: str) -> str | None:
    return transaction.run(_ROLE, digest=_digest(token)).scalar()


def handle_of(token: str) -> str:
    return _digest(token)[:_HANDLE_BYTES].hex()


def grants(transaction: Transaction) -> list[Grant]:
    rows = transaction.run(select(tokens).order_by(tokens.c.at_us))
    return [Grant(digest[:_HANDLE_BYTES].hex(), *rest) for digest, *rest in rows]


def revoke(transaction: Transaction, handle: str) -> bool:
    digests = transaction.run(select(tokens.c.digest)).scalars()
    named = [digest for digest in digests if digest[:_HANDLE_BYTES].hex() == handle]
    transaction.run(delete(tokens).where(tokens.c.digest.in_(named)))
    return bool(named)


def _digest(token: str) -> bytes:
    # A token is 256 random bits, so a slow password hash would add nothing.
    return sha256(token.encode()).digest()
