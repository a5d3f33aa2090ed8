"""Published checkpoints that the tests download, and text to try them on."""

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
T5 = "google-t5/t5-small"
FLAN = "google/flan-t5-small"
GPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
NER = "dslim/bert-base-NER"
BERT = "google-bert/bert-base-uncased"
ROBERTA = "FacebookAI/roberta-base"
XLM_ROBERTA = "FacebookAI/xlm-roberta-base"
BART = "facebook/bart-base"
BART_CNN = "facebook/bart-large-cnn"
BART_MNLI = "facebook/bart-large-mnli"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOL_360M = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODERNBERT = "answerdotai/ModernBERT-base"
MPNET = "sentence-transformers/all-mpnet-base-v2"
E5 = "intfloat/e5-small-v2"

SENTENCES = [
    "The house is small.",
    "Good morning.",
    "A woman in a red coat waits for the bus while it rains.",
    "Two dogs run across a field.",
    "Fine.",
    "The committee will publish its report on the new railway at the end of next month.",
    "Where is the nearest station?",
    "Children are building a sandcastle on the beach.",
    "I did not enjoy the film at all.",
    "An old man sells fruit at the market.",
    "She opened the window and listened to the birds.",
    "Prices rose by three percent last year.",
    "Please close the door.",
    "A cyclist repairs his wheel beside the road.",
    "We were delighted with the warm welcome.",
    "Nobody knows why the lights went out.",
]
