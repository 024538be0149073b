"""The user's own vectors. lidkit trains and scores on them, but cannot make more."""

from dataclasses import dataclass

from lidkit.frontends.protocol import Source


@dataclass(frozen=True)
class Supplied(Source):
    name: str

    @property
    def obstacle(self) -> str:
        return f"its vectors came from --vectors {self.name}=FILE, and lidkit does not know how they were made"
