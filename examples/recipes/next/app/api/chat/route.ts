import { streamText } from 'ai'
import { POLICY } from '../../../../shop.ts'

export async function POST(request: Request) {
  const { question } = await request.json()
  const answer = streamText({
    model: 'anthropic/claude-sonnet-4.6',
    instructions: {
      role: 'system',
      content: POLICY,
      providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } },
    },
    prompt: question,
  })
  return answer.toTextStreamResponse()
}
