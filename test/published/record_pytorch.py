"""Records in pytorch.json the layouts of tiny.py's models, and what transformers and timm give.

Run it with the Python that `./dev models` installs.
"""

import json

import timm
import tiny
import torch
import transformers
from torch.nn import functional

records = {}


def filled(kind, model):
    state = {name: each for name, each in model.state_dict().items() if name != "lm_head.weight"}
    for name, each in state.items():
        each.copy_(torch.tensor(tiny.weight(name, each.shape)))
    records[kind] = {"shapes": {name: list(each.shape) for name, each in state.items()}}
    return model.eval()


def rounded(numbers):
    return [float(f"{number:.6g}") for number in numbers]


model = filled(
    "gpt2", transformers.GPT2LMHeadModel(transformers.GPT2Config(**tiny.CONFIGS["gpt2"]))
)
ids = list(tiny.PROMPT)
for _ in range(10):
    scores = model(torch.tensor([ids])).logits[0, -1]
    ids.append(int(scores.argmax()))
records["gpt2"] |= {"ids": ids, "scores": rounded(scores.tolist())}
optimizer = torch.optim.AdamW(model.parameters(), 0.01)
text, losses = torch.tensor(tiny.TEXT), []
for _ in range(5):
    loss = functional.cross_entropy(model(text[:-1].reshape(4, 4)).logits.flatten(0, 1), text[1:])
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    losses.append(loss.item())
records["gpt2"]["losses"] = rounded(losses)

model = filled("bert", transformers.BertModel(transformers.BertConfig(**tiny.CONFIGS["bert"])))
first, *others = (model(torch.tensor([ids])).last_hidden_state.mean(1) for ids in tiny.SENTENCES)
records["bert"]["cosines"] = rounded(functional.cosine_similarity(first, x).item() for x in others)

model = timm.create_model("resnet18", num_classes=4, channels=(4, 8, 16, 32))
model.conv1, model.bn1 = torch.nn.Conv2d(3, 4, 7, 2, 3, bias=False), torch.nn.BatchNorm2d(4)
model.layer1[0] = timm.models.resnet.BasicBlock(4, 4)
picture = torch.tensor((tiny.PICTURE / 255 - 0.5) / 0.25).float().permute(2, 0, 1)
scores = filled("resnet", model)(picture[None])[0]
records["resnet"]["scores"] = rounded(scores.tolist())

lines = [f'"{kind}": {json.dumps(record)}' for kind, record in records.items()]
tiny.RECORDS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
