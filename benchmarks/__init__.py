"""How fast circuitbook is. `make bench` runs these, and book/performance.md has the results."""

MODELS = {
    "Pythia-70m": "EleutherAI/pythia-70m",
    "GPT-2": "openai-community/gpt2",
    "SmolLM2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
