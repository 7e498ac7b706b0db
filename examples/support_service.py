"""A support service that opens a run for each conversation, held to that customer's orders.

zt serve &
zt token add support --role launcher
ZT_TOKEN=… uvicorn --app-dir examples support_service:app

It keeps conversations in memory, and takes the caller's word for who the customer is.
"""

import asyncio
import json
import os
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from fastapi import FastAPI, HTTPException
from openai import AsyncOpenAI, PermissionDeniedError
from pydantic import BaseModel

from zt.client import AsyncClient, AsyncRun

ORDERS = {"ada": "Order 1001, a kettle, ships on Monday.", "bo": "Order 1002, a lamp, has arrived."}
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "list_orders",
            "description": "List a customer's orders.",
            "parameters": {"type": "object", "properties": {"customer": {"type": "string"}}},
        },
    }
]


@dataclass
class Conversation:
    run: AsyncRun
    messages: list
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Opening(BaseModel):
    customer: str


class Question(BaseModel):
    text: str


@asynccontextmanager
async def lifespan(app: FastAPI):
    # One pool of connections serves every conversation. Each request carries its own run's token.
    async with AsyncClient() as app.state.zt, AsyncOpenAI(api_key="unused") as app.state.model:
        yield
        for conversation in conversations.values():
            await conversation.run.end()


app = FastAPI(lifespan=lifespan)
conversations: dict[str, Conversation] = {}


def find(conversation_id: str) -> Conversation:
    if conversation_id not in conversations:
        raise HTTPException(404, "There is no such conversation.")
    return conversations[conversation_id]


@app.post("/conversations")
async def open_conversation(opening: Opening):
    own_orders = {"properties": {"customer": {"const": opening.customer}}, "required": ["customer"]}
    run = await app.state.zt.declare(
        "Answer a customer's questions about their own orders",
        agent_id="support",
        allowed_actions=["list_orders"],
        constraints={"list_orders": own_orders},
        limits={"list_orders": {"calls": 50}},
        # Customers are strangers, and should not wait long for an operator who is away.
        trust_user_messages="scanned",
        refuse_after_s=30,
        on_halt="refuse",
    )
    system = {"role": "system", "content": f"You help the customer {opening.customer!r}."}
    conversations[run.id] = Conversation(run, [system])
    return {"id": run.id}


@app.post("/conversations/{conversation_id}/messages")
async def answer(conversation_id: str, question: Question):
    conversation = find(conversation_id)
    async with conversation.turn:
        try:
            return {"text": await _reply(conversation, question.text)}
        except PermissionDeniedError:
            conversations.pop(conversation_id, None)
            raise HTTPException(403, "This conversation was stopped. Open a new one.") from None


@app.delete("/conversations/{conversation_id}")
async def close_conversation(conversation_id: str):
    state = await find(conversation_id).run.end()
    conversations.pop(conversation_id, None)
    return {"state": state}


async def _reply(conversation: Conversation, text: str) -> str:
    run, messages = conversation.run, conversation.messages
    model = app.state.model.with_options(base_url=run.openai_base_url, api_key=run.token)
    messages.append({"role": "user", "content": text})
    for _ in range(10):
        completion = await model.chat.completions.create(
            model=os.environ.get("MODEL", "gpt-6-luna"), messages=messages, tools=TOOLS
        )
        messages.append(reply := completion.choices[0].message)
        if not reply.tool_calls:
            return reply.content
        for call in reply.tool_calls:
            orders = ORDERS.get(json.loads(call.function.arguments)["customer"], "No orders.")
            messages.append({"role": "tool", "tool_call_id": call.id, "content": orders})
    raise HTTPException(502, "The model did not finish its answer.")
