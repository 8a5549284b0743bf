import { run } from '@openai/agents'
import { observe, type Reply } from 'inference-budget'
import { expect, test } from 'vitest'
import { QUESTIONS } from '../shop.ts'
import { triage } from './agents.ts'

// The first match is sent. These take a question about an order through the handoff and the tool.
const replies: Reply[] = [
  { when: { tool: 'transfer_to_orders', includes: 'order' }, toolCalls: [{ name: 'transfer_to_orders' }] },
  { when: { includes: 'shipped' }, text: 'It left on Monday.' },
  { when: { tool: 'look_up' }, toolCalls: [{ name: 'look_up', arguments: { id: 1042 } }] },
]

test('the agents cost no more than they did', async () => {
  const result = await observe((question) => run(triage, question), { inputs: QUESTIONS, fake: { replies } })
  await expect(result).toMatchCallSnapshot()
})
