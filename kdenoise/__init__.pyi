from . import plot as plot
from .architectures.autoencoders import build_ae as build_ae
from .architectures.autoencoders import build_dual_ae as build_dual_ae
from .architectures.autoencoders import build_dual_sep_ae as build_dual_sep_ae
from .architectures.autoencoders import build_sep_ae as build_sep_ae
from .architectures.fast_unet import build_fast_unet as build_fast_unet
from .architectures.fast_unet import build_stack_unet as build_stack_unet
from .architectures.n2bec_networks import build_noise_extractor as build_noise_extractor
from .architectures.n2bec_networks import build_simple_unet as build_simple_unet
from .datasets.patches import supervised_dataset as supervised_dataset
from .models.loading import load as load
from .noise.kinds import add_noise as add_noise
from .objectives.muon import Muon as Muon
from .objectives.n2bec import N2BeC as N2BeC
from .objectives.n2bec_data import n2bec_dataset as n2bec_dataset
from .objectives.supervised import log_mse as log_mse
from .pixels.metrics import psnr as psnr
from .pixels.metrics import ssim as ssim
from .pixels.metrics import ssim_mode as ssim_mode
from .tasks.denoising import denoise as denoise
from .tasks.denoising_files import denoise_files as denoise_files
from .tasks.evaluation import evaluate as evaluate
from .tasks.exporting import export as export
from .tasks.progress_pictures import ProgressPictures as ProgressPictures
from .tasks.training import train as train
from .zoo.presets import list_presets as list_presets

__version__: str
