"""Published models: their files, their weights in our own models, their tokenizers, and LoRA."""

from lessons_lib.pretrained.adapter import (
    AdapterConfig,
    character_bert,
    characters,
    describe_writer,
    load_writer,
)
from lessons_lib.pretrained.bert import Bert, BertConfig, BertEmbedding, BertLayer
from lessons_lib.pretrained.bert_weights import load_bert, read_bert_config
from lessons_lib.pretrained.catalogue import BERT, PUBLISHED, SMOLLM2
from lessons_lib.pretrained.decoder import load_decoder, our_name, rename_weights
from lessons_lib.pretrained.decoder_config import read_config
from lessons_lib.pretrained.downloads import NotDownloadedError, copy_from, copy_to, download, fetch
from lessons_lib.pretrained.files import read_weights
from lessons_lib.pretrained.lora import LoRA, add_lora, merge_lora
from lessons_lib.pretrained.selecting import SelectingWriter
from lessons_lib.pretrained.tokenizer import PublishedTokenizer, load_published_tokenizer
from lessons_lib.pretrained.writer import HeadlineWriter
