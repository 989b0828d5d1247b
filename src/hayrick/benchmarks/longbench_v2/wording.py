"""The upstream file, line, column and SHA-256 of each of LongBench v2's prompt texts."""

from hayrick.core.sources import Upstream

UPSTREAM = Upstream(
    family="longbench_v2",
    repository="THUDM/LongBench",
    commit="2e00731f8d0bff23dc4325161044d0ed8af94c1e",
    licence="MIT",
    credit="Bai et al. (2024)",
)
WORDING = UPSTREAM.table("""
[prompts/0shot.txt]
direct                   whole   68a162252bc9ff71d5d7abca3d69bb31aac3c35f832d657a2866f2018b8a6950
[prompts/0shot_cot.txt]
cot                      whole   6cc33d92fd8f611662b756c1f10f302c541ca005b58c46d5f3188ac3a939bfe8
[prompts/0shot_cot_ans.txt]
cot_answer               whole   85ec59df4ac0e27aabbc619a7ca5cf3ae1787dd5a76cf51a18944eb52c91955f
[prompts/0shot_no_context.txt]
no_context               whole   125fb44183af01ffc623df19392b80a287db62af3e2a2805e5b2ff9c7b2bee30
[prompts/0shot_rag.txt]
rag                      whole   5c50ce4fa24d297b8c72eb048599681ee01ced5d24a6636464386d6d3c72c4c9
[pred.py]
rag_chunk                86:35   6226c02d70f851664c013c8e2851a01ac0b50efbebd3bd46cc26fc4473d9400c
answer_pattern_bracketed 60:22   d12f968ea86d4f6c21deae732d0cf0b43f864f419146745d6033211a53ac54f0
answer_pattern_bare      64:26   c71b1133760b1e11b1d95f99358dc498f449806d3f6115ffa9cc8c15dc5eca3c
""")
