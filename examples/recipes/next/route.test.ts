import { observe } from 'inference-budget'
import { expect, test } from 'vitest'
import { QUESTIONS } from '../shop.ts'
import { POST } from './app/api/chat/route.ts'

const ask = (question: string) =>
  POST(new Request('http://localhost/api/chat', { method: 'POST', body: JSON.stringify({ question }) }))

test('the chat route costs no more than it did', async () => {
  await expect(await observe(ask, { inputs: QUESTIONS, fake: true })).toMatchCallSnapshot()
})
