"""The ops whose rules are PyTorch's own decompositions.

None of these may lead back to its own op, as many of PyTorch's do through `prims`.
"""

from torch._decomp import decomposition_table

from .registry import overload_named, rule

_NAMES = """
    _batch_norm_with_update batch_norm_backward _fused_rms_norm _fused_rms_norm_backward
    native_group_norm _prelu_kernel_backward addr addr.out
    binary_cross_entropy binary_cross_entropy.out
    binary_cross_entropy_backward binary_cross_entropy_backward.grad_input
    channel_shuffle col2im col2im.out glu.out glu_backward glu_backward.grad_input grid_sampler_2d
    huber_loss huber_loss.out huber_loss_backward.out im2col im2col.out linalg_cross.out
    mse_loss.out mse_loss_backward mse_loss_backward.grad_input
    multi_margin_loss multi_margin_loss.out
    multilabel_margin_loss_forward multilabel_margin_loss_forward.output
    nansum nansum.out native_layer_norm renorm.out
    smooth_l1_loss.out smooth_l1_loss_backward.grad_input
    tril_indices triu_indices unfold_backward
"""

for _name in _NAMES.split():
    _functional = overload_named(_name.partition(".")[0])
    rule(_name)(decomposition_table[_functional])
