"""Terms that several methods share. Each is the whole batch's, and zero for an empty one."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from doctta_platform.methods.method import Total


def mean_of(values: Tensor, total: Total) -> Tensor:
    return total(values.sum(dim=0)) / total(values.new_tensor(len(values))).clamp(min=1)


def mean_cross_entropy(logits: Tensor, targets: Tensor, total: Total) -> Tensor:
    return mean_of(cross_entropy(logits, targets, reduction="none"), total)


def pseudo_label_loss(logits: Tensor, labels: Tensor, where: Tensor, total: Total) -> Tensor:
    """Cross-entropy on any task, since these labels were picked by a softmax.

    The binary loss that true answers are taught by would drive all of a window's logits down.
    """
    return mean_cross_entropy(logits[where], labels[where], total)


def entropy(logits: Tensor) -> Tensor:
    """Of each row's distribution, in nats."""
    return -(logits.softmax(dim=-1) * logits.log_softmax(dim=-1)).sum(dim=-1)


def diversity_loss(logits: Tensor, total: Total) -> Tensor:
    """Σ p̄ log p̄, where p̄ is the mean prediction. It is least when p̄ is uniform."""
    mean = mean_of(logits.softmax(dim=-1), total)
    return (mean * mean.clamp(min=1e-12).log()).sum()
