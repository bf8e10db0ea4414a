import pytest
import torch
from dense import assert_near, exact

from gcnkit import ops


@pytest.mark.parametrize(("classes", "size"), [(2, 1), (7, 1), (41, 300)])
def test_loss_and_gradient_leave_out_unlabelled_rows(many_chunks, classes, size):
    logits = (size * torch.randn(99, classes)).requires_grad_()
    targets = torch.randint(-1, classes, (99,))
    twin, rows = exact(logits), targets >= 0
    loss, expected = (
        ops.cross_entropy(logits, targets),
        -twin.log_softmax(1)[rows, targets[rows]].mean(),
    )
    (3 * loss).backward()
    (3 * expected).backward()
    assert_near(loss, expected)
    assert_near(logits.grad, twin.grad)
    assert_near(ops.cross_entropy(twin, targets), expected)


@pytest.mark.parametrize("column", [0, 1, 2])
def test_a_nan_logit_gives_a_nan_loss(column):
    logits = torch.zeros(2, 3)
    logits[1, column] = torch.nan
    assert ops.cross_entropy(logits, torch.tensor([0, 1])).isnan()


def test_a_target_out_of_range_never_reaches_the_kernel():
    with pytest.raises(ValueError, match="targets"):
        ops.cross_entropy(torch.zeros(2, 3), torch.tensor([0, 3]))
