"""Hidden states to emissions, and emissions to a loss or to a stock pipeline's logits."""

import numpy as np
import torch
from torch import Tensor, nn

from .batch_packed import Packing
from .configuration_crf_ner import CrfNerConfig
from .crf import CRF
from .decoding import Decoded
from .kernels import Transitions
from .scheme import Scheme

_NEVER = -69.0  # the logit of what cannot be: log(1e-30)


class Head(nn.Module):
    """`crf`: one chain. `softmax`: no learnt transitions, and a loss for each token. `span`: a chain for each type.

    Emissions and supervision are [batch, length, chains * states], and `chain` masks the tokens that are tagged.
    """

    def __init__(self, config: CrfNerConfig, size: int) -> None:
        super().__init__()
        labels = [config.id2label[index] for index in range(len(config.id2label))]
        if labels[0] == "LABEL_0":
            raise ValueError('a CRF needs the names of its tags: pass id2label={0: "O", 1: "B-X", 2: "I-X", ...}')
        self.config, self.scheme = config, Scheme(labels, nested=config.head == "span")
        self.projection = nn.Linear(size, self.scheme.chains * len(self.scheme.states))
        self.crf = CRF(self.scheme.states, learn=config.head != "softmax")

    def forward(self, hidden: Tensor) -> Tensor:
        return self.projection(hidden).float()

    def by_chain(self, values: Tensor, chain: Tensor) -> tuple[Tensor, Tensor]:
        """[batch * chains, length, states] and its mask."""
        if self.scheme.chains == 1:
            return values, chain
        values = values.unflatten(2, (self.scheme.chains, -1)).transpose(1, 2).flatten(0, 1)
        return values, chain.repeat_interleave(self.scheme.chains, 0)

    def loss(self, emissions: Tensor, supervision: Tensor, chain: Tensor, costs: Tensor | None = None) -> Tensor:
        """Summed over the batch. `costs` is the margin by which the labelled states should beat each other state."""
        rivals, mask = self.by_chain(emissions if costs is None else emissions + costs, chain)
        labelled, _ = self.by_chain(emissions + supervision, chain)
        if self.config.head == "softmax":
            return (rivals.logsumexp(2) - labelled.logsumexp(2)).where(mask, 0).sum()
        return self.crf.log_ratio(rivals, labelled, mask).sum()

    def supervision(self, labels: Tensor, chain: Tensor) -> tuple[Tensor, Tensor]:
        """Log-weights for a stock script's `labels`, and the chain less the tokens before the first label."""
        if int(labels.max()) >= len(self.scheme.labels):
            raise ValueError(f"expected labels below {len(self.scheme.labels)}, got {int(labels.max())}")
        given = chain & (labels >= 0)
        chain = chain & (given.cumsum(1) > 0)
        if not self.config.special_token_ids:  # then nothing tells a last subword from [SEP]
            chain = chain & (given.flip(1).cumsum(1).flip(1) > 0)
        packing = Packing(chain.shape, chain)
        packed = packing.pack(labels.cpu().numpy())
        states = self.scheme.paint(self.scheme.label_spans(packed, packing.bounds), len(packed))
        return torch.as_tensor(packing.unpack(self.scheme.weights(states), 0), device=labels.device).flatten(2), chain

    def transitions(self) -> Transitions:
        """On the CPU, where decoding runs."""
        weights = self.crf.constrained()
        return Transitions(*(np.asarray(w if isinstance(w, np.ndarray) else w.cpu(), np.float32) for w in weights))

    def logits(self, emissions: Tensor, chain: Tensor) -> Tensor:
        """[batch, length, labels]. In eval mode their argmax is the best labelling; in training they are only raw."""
        scheme = self.scheme
        if self.training:
            columns = (scheme.label_of.reshape(-1, 1) == np.arange(len(scheme.labels))).argmax(0)
            return emissions.index_select(2, torch.from_numpy(columns).to(emissions.device, non_blocking=True))
        packing = Packing(chain.shape, chain)
        logits = np.full((*chain.shape, len(scheme.labels)), _NEVER, np.float32)
        logits[..., scheme.label_of[0, 0]] = 0  # special tokens and padding are outside
        if len(packing.rows):
            packed = packing.pack(emissions.detach().cpu().numpy()).reshape(-1, scheme.chains, len(scheme.states))
            decoded = Decoded(scheme, self.transitions(), packed, packing.bounds, self.config.score_temperature)
            logits.reshape(-1, len(scheme.labels))[packing.positions] = decoded.label_logits()
        return torch.as_tensor(logits, device=emissions.device)
