import { CHAT_MODEL, client } from './models.ts'

const ORDERS: Record<string, string> = { 1042: 'shipped on Monday', 1043: 'waiting for payment' }

const LOOK_UP_ORDER = {
  name: 'look_up_order',
  description: 'Gives the status of an order.',
  parameters: { type: 'object', properties: { id: { type: 'string' } }, required: ['id'] },
}

/** Lets the model call the tool, and gives what the tool found. */
export async function lookUpOrders(question: string): Promise<string[]> {
  const { choices } = await client.chat.completions.create({
    model: CHAT_MODEL,
    messages: [
      { role: 'system', content: 'If the customer names an order, look it up.' },
      { role: 'user', content: question },
    ],
    tools: [{ type: 'function', function: LOOK_UP_ORDER }],
    max_tokens: 40,
    temperature: 0,
  })
  return (choices[0]?.message.tool_calls ?? []).flatMap((call) => {
    const id = call.type === 'function' ? /\d+/.exec(call.function.arguments)?.[0] : undefined
    return id && ORDERS[id] ? `Order ${id}: ${ORDERS[id]}.` : []
  })
}
