import { observe, type Reply } from 'inference-budget'
import { expect, test } from 'vitest'
import { QUESTIONS } from '../shop.ts'
import { support } from './agent.ts'

const replies: Reply[] = [{ when: { includes: 'Where is' }, toolCalls: [{ name: 'lookUp', arguments: { id: 1042 } }] }]

test('the agent costs no more than it did', async () => {
  const ask = (question: string) => support.stream(question)
  await expect(await observe(ask, { inputs: QUESTIONS, consume: true, fake: { replies } })).toMatchCallSnapshot()
})
