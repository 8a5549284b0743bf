import OpenAI from 'openai'

// Ordinary app code: it knows nothing of inference-budget.
export const baseURL = process.env.OPENAI_BASE_URL ?? 'http://127.0.0.1:11434/v1'
const client = new OpenAI({ baseURL, apiKey: process.env.OPENAI_API_KEY ?? 'unused' })

export async function summarise(ticket: string): Promise<string> {
  const stream = await client.chat.completions.create({
    model: 'smollm2:135m',
    messages: [
      { role: 'system', content: 'Summarise the support ticket, then list the steps that the agent should take.' },
      { role: 'user', content: ticket },
    ],
    max_tokens: 48,
    temperature: 0,
    stream: true,
    stream_options: { include_usage: true },
  })
  let summary = ''
  for await (const chunk of stream) summary += chunk.choices[0]?.delta.content ?? ''
  return summary
}
