"""Neural networks."""

import typing as _typing

from . import attention as attention
from . import functional as functional
from . import grad as grad
from . import init as init
from . import modules as modules
from . import parallel as parallel
from . import utils as utils
from ._irregular_layers import UpsamplingBilinear2d as UpsamplingBilinear2d
from ._irregular_layers import UpsamplingNearest2d as UpsamplingNearest2d
from ._linear_loss import LinearCrossEntropyOptions as LinearCrossEntropyOptions
from ._pooling_layers import MaxUnpool1d as MaxUnpool1d
from ._pooling_layers import MaxUnpool2d as MaxUnpool2d
from ._pooling_layers import MaxUnpool3d as MaxUnpool3d
from ._quantize import quantize as quantize
from .activation import PReLU as PReLU
from .activation import RReLU as RReLU
from .classifiers import AdaptiveLogSoftmaxWithLoss as AdaptiveLogSoftmaxWithLoss
from .classifiers import LinearCrossEntropyLoss as LinearCrossEntropyLoss
from .containers import ModuleDict as ModuleDict
from .containers import ModuleList as ModuleList
from .containers import ParameterList as ParameterList
from .containers import Sequential as Sequential
from .convolution import Conv1d as Conv1d
from .convolution import Conv2d as Conv2d
from .convolution import Conv3d as Conv3d
from .convolution import ConvTranspose1d as ConvTranspose1d
from .convolution import ConvTranspose2d as ConvTranspose2d
from .convolution import ConvTranspose3d as ConvTranspose3d
from .ctc import CTCLoss as CTCLoss
from .embedding_bag import EmbeddingBag as EmbeddingBag
from .lazy import *
from .linear import Bilinear as Bilinear
from .linear import Embedding as Embedding
from .linear import Linear as Linear
from .losses import *
from .module import Module as Module
from .multihead_attention import MultiheadAttention as MultiheadAttention
from .normalization import BatchNorm1d as BatchNorm1d
from .normalization import BatchNorm2d as BatchNorm2d
from .normalization import BatchNorm3d as BatchNorm3d
from .normalization import GroupNorm as GroupNorm
from .normalization import InstanceNorm1d as InstanceNorm1d
from .normalization import InstanceNorm2d as InstanceNorm2d
from .normalization import InstanceNorm3d as InstanceNorm3d
from .normalization import LayerNorm as LayerNorm
from .normalization import RMSNorm as RMSNorm
from .normalization import SyncBatchNorm as SyncBatchNorm
from .parameter import Buffer as Buffer
from .parameter import Parameter as Parameter
from .parameter import UninitializedBuffer as UninitializedBuffer
from .parameter import UninitializedParameter as UninitializedParameter
from .parameter_dict import ParameterDict as ParameterDict
from .recurrent import GRU as GRU
from .recurrent import LSTM as LSTM
from .recurrent import RNN as RNN
from .recurrent import RNNBase as RNNBase
from .recurrent_cells import GRUCell as GRUCell
from .recurrent_cells import LSTMCell as LSTMCell
from .recurrent_cells import RNNCell as RNNCell
from .recurrent_cells import RNNCellBase as RNNCellBase
from .stateless import *
from .transformer import Transformer as Transformer
from .transformer import TransformerDecoder as TransformerDecoder
from .transformer import TransformerEncoder as TransformerEncoder
from .transformer_layers import TransformerDecoderLayer as TransformerDecoderLayer
from .transformer_layers import TransformerEncoderLayer as TransformerEncoderLayer

if not _typing.TYPE_CHECKING:
    __all__ = [*(name for name in dir() if name[0].isupper()), "functional", "grad", "init", "parallel", "utils"]
    __all__ += ["attention", "modules"]
