// Ordinary app code: it knows nothing of inference-budget.
import { findArticles } from './articles.ts'
import { CHAT_MODEL, client } from './models.ts'
import { lookUpOrders } from './orders.ts'

const RULES = `You are the support agent of an online shop. Answer in two or three short sentences, in a friendly tone.
Use only the facts below. If they do not answer the question, say so, and offer to pass it on to a colleague.`

async function isAbusive(question: string): Promise<boolean> {
  const { choices } = await client.chat.completions.create({
    model: CHAT_MODEL,
    messages: [
      { role: 'system', content: 'Label the message as polite or abusive. Answer with that one word.' },
      { role: 'user', content: question },
    ],
    max_tokens: 3,
    temperature: 0,
  })
  return /^\s*abusive/i.test(choices[0]?.message.content ?? '')
}

/** POST /chat with { question }. The answer streams as server-sent events. */
export async function chat(request: Request): Promise<Response> {
  const { question } = (await request.json()) as { question: string }
  const [articles, abusive, orders] = await Promise.all([
    findArticles(question),
    isAbusive(question),
    lookUpOrders(question),
  ])
  if (abusive) return Response.json({ error: 'Please keep it polite.' }, { status: 422 })

  const answer = await client.chat.completions.create({
    model: CHAT_MODEL,
    messages: [
      { role: 'system', content: [RULES, ...articles, ...orders].join('\n') },
      { role: 'user', content: question },
    ],
    max_tokens: 48,
    temperature: 0,
    stream: true,
    stream_options: { include_usage: true },
  })
  const events = new ReadableStream<string>({
    async start(controller) {
      for await (const { choices } of answer) {
        const text = choices[0]?.delta.content
        if (text) controller.enqueue(`data: ${JSON.stringify({ text })}\n\n`)
      }
      controller.close()
    },
    cancel: () => answer.controller.abort(),
  })
  return new Response(events.pipeThrough(new TextEncoderStream()), { headers: { 'content-type': 'text/event-stream' } })
}
