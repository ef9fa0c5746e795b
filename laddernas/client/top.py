"""A search's best candidates, as a list that also turns into a DataFrame."""

from __future__ import annotations

from typing import TYPE_CHECKING

from laddernas.documents import Ranked

if TYPE_CHECKING:
    import pandas as pd

_SCORES = ["validation", "validation_std", "test", "test_std", "test_low", "test_high"]
_COLUMNS = ["model", "own_dim", "hop_dims", *_SCORES, "seeds", "finalist"]
_COLUMNS += ["parameters", "predict_seconds", "hash", "candidate"]


class Top(list[Ranked]):
    def to_pandas(self) -> pd.DataFrame:
        """Indexed by rank. `own_dim` is the width of hop 0, and a missing score is NaN."""
        import pandas as pd

        rows = [
            {"own_dim": 0}
            | each.candidate
            | each.model_dump()
            | dict(zip(("test_low", "test_high"), each.test_interval or (), strict=False))
            for each in self
        ]
        frame = pd.DataFrame(rows, columns=["rank", *_COLUMNS]).set_index("rank")
        return frame.astype(dict.fromkeys(_SCORES, float))

    def _repr_html_(self) -> str:
        return self.to_pandas().drop(columns=["hash", "candidate"]).to_html(na_rep="")
