"""Published models: their files, their weights in our own models, and their tokenizers."""

from lessons_lib.pretrained.catalogue import PUBLISHED, SMOLLM2
from lessons_lib.pretrained.decoder import load_decoder, our_name, rename_weights
from lessons_lib.pretrained.decoder_config import read_config
from lessons_lib.pretrained.downloads import NotDownloadedError, copy_from, copy_to, download, fetch
from lessons_lib.pretrained.files import read_weights
from lessons_lib.pretrained.tokenizer import PublishedTokenizer, load_published_tokenizer
