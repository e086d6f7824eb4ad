from . import plot as plot
from .architectures.autoencoders import build_ae as build_ae
from .architectures.autoencoders import build_dual_ae as build_dual_ae
from .architectures.autoencoders import build_dual_sep_ae as build_dual_sep_ae
from .architectures.autoencoders import build_sep_ae as build_sep_ae
from .architectures.fast_unet import build_fast_unet as build_fast_unet
from .architectures.n2bec_networks import build_noise_extractor as build_noise_extractor
from .architectures.n2bec_networks import build_simple_unet as build_simple_unet
from .callbacks import ProgressPictures as ProgressPictures
from .denoising import denoise as denoise
from .evaluation import evaluate as evaluate
from .exporting import export as export
from .jobs import denoise_files as denoise_files
from .loading import load as load
from .metrics import psnr as psnr
from .metrics import ssim as ssim
from .metrics import ssim_mode as ssim_mode
from .noise.kinds import add_noise as add_noise
from .presets import list_presets as list_presets
from .training.datasets import supervised_dataset as supervised_dataset
from .training.muon import Muon as Muon
from .training.n2bec import N2BeC as N2BeC
from .training.n2bec_data import n2bec_dataset as n2bec_dataset
from .training.run import train as train
from .training.supervised import log_mse as log_mse

__version__: str
