"""The kinds of encoder that we can train, by their transformers `model_type`. No torch here."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    needs_boxes: bool = False
    """A pretrained layout model. The others are text encoders, which can be given a graft."""
    needs_images: bool = False
    pretrained_on_line_boxes: bool = False
    like_roberta: bool = False
    """Its positions start at 2, and two separators follow a question."""
    commercial_use: bool = True
    """Whether the licence of its publisher's weights allows that."""


KINDS = {
    "bert": Kind(),
    "distilbert": Kind(),
    "roberta": Kind(like_roberta=True),
    "xlm-roberta": Kind(like_roberta=True),
    "layoutlm": Kind(needs_boxes=True),
    "layoutlmv2": Kind(needs_boxes=True, needs_images=True, commercial_use=False),
    "layoutlmv3": Kind(
        needs_boxes=True,
        needs_images=True,
        pretrained_on_line_boxes=True,
        like_roberta=True,
        commercial_use=False,
    ),
    "lilt": Kind(needs_boxes=True, pretrained_on_line_boxes=True, like_roberta=True),
}
