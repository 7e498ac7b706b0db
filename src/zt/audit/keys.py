"""The server's Ed25519 key. Signatures are in hex."""

import hmac
from functools import lru_cache
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from zt.errors import BadInput


class PublicKey:
    def __init__(self, key: Ed25519PublicKey) -> None:
        self._key = key

    @classmethod
    def from_pem(cls, pem: str, what: str = "the key") -> Self:
        try:
            key = serialization.load_pem_public_key(pem.encode())
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PublicKey):
            raise BadInput(f"{what} is not an Ed25519 public key. Save GET /api/key to get one.")
        return cls(key)

    @property
    def pem(self) -> str:
        form = serialization.PublicFormat.SubjectPublicKeyInfo
        return self._key.public_bytes(serialization.Encoding.PEM, form).decode()

    def signed(self, message: bytes, signature: object) -> bool:
        try:
            self._key.verify(bytes.fromhex(str(signature)), message)
        except (InvalidSignature, ValueError):
            return False
        return True


class SigningKey:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self._key = key
        digest_key = hmac.digest(key.private_bytes_raw(), b"zt keyed digest", "sha256")
        self._keyed = hmac.new(digest_key, digestmod="sha256")
        self.public = PublicKey(key.public_key())
        self._sign = lru_cache(1024)(key.sign)

    @classmethod
    def generate(cls) -> Self:
        return cls(Ed25519PrivateKey.generate())

    @classmethod
    def from_pem(cls, pem: str, what: str) -> Self:
        try:
            key = serialization.load_pem_private_key(pem.encode(), password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PrivateKey):
            raise BadInput(f"{what} is not an Ed25519 private key. Restore it from a backup.")
        return cls(key)

    @property
    def pem(self) -> str:
        return self._key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        ).decode()

    def sign(self, message: bytes) -> str:
        return self._sign(message).hex()

    def made(self, message: bytes, signature: str) -> bool:
        """Ed25519 is deterministic, so a recent signature is checked at the cost of a look-up."""
        return hmac.compare_digest(self.sign(message).encode(), signature.encode())

    def digest(self, text: str) -> str:
        """Keyed, so that a reader of the log cannot confirm a guess at a short text."""
        keyed = self._keyed.copy()
        keyed.update(text.encode())
        return keyed.hexdigest()
