"""What the methods that vary all of a network's weights share."""

from abc import abstractmethod
from typing import Any

from pnml.torch._variants import Variants, differentiating

# isort: split
import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from pnml._core.assessment import Assessment, index_of, normalise
from pnml._core.refits import Refits
from pnml.torch._batches import batches, count_rows, take
from pnml.torch._flagging import FlaggingClassifier
from pnml.torch._own_head import output_names
from pnml.torch._progress import counting

_STREAMED_ROWS = 256


class WholeNetworkClassifier(FlaggingClassifier):
    """Fills the table of refits with one variant of the network for each row and label."""

    network: Any
    classes: Any
    progress: bool

    @abstractmethod
    def _refit(self, inputs: Any, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Each pair's logits after a refit that favours its label, and whether that converged."""

    @abstractmethod
    def _rows_per_pass(self) -> int:
        """How many rows each variant is run on in a step."""

    def _adopt(self, sample: Any) -> None:
        self._variants = Variants(self.network, sample)
        self.classes_ = output_names(self.classes, self._variants.n_classes)

    def _assess(self, inputs: Any) -> Assessment:
        check_is_fitted(self)
        n_classes = len(self.classes_)
        at_once = self._variants.at_once(self._rows_per_pass())
        log_genie, converged = [], []
        with differentiating(), counting("Refitting", inputs, self.progress) as advance:
            for batch in batches(inputs, _STREAMED_ROWS):
                rows = self._variants.placed(batch.inputs)
                pairs = torch.arange(count_rows(rows) * n_classes, device=self._variants.device)
                for part in pairs.split(at_once):
                    labels = part % n_classes
                    logits, settled = self._refit(take(rows, part // n_classes), labels)
                    log_proba = logits.detach().cpu().double().log_softmax(dim=1)
                    log_genie.append(log_proba.gather(1, labels.cpu()[:, None]))
                    converged.append(settled.cpu())
                    advance(len(part) / n_classes)
        refits = Refits(
            *(torch.cat(t).reshape(-1, n_classes).numpy() for t in (log_genie, converged))
        )
        if (broken := np.isnan(refits.log_genie).any(axis=1)).any():
            raise ValueError(
                f"The network gave NaN for row {broken.argmax()}. Check that row, and lower the "
                "learning rate or radius."
            )
        return normalise(refits, self.classes_, index_of(inputs))
