import { Agent, tool } from '@openai/agents'
import { z } from 'zod'
import { findOrder, POLICY } from '../shop.ts'

const lookUp = tool({
  name: 'look_up',
  description: 'Finds the status of an order.',
  parameters: z.object({ id: z.number() }),
  execute: ({ id }) => findOrder(id).status,
})

const orders = new Agent({
  name: 'orders',
  instructions: 'Look the order up, and tell the customer where it is.',
  model: 'gpt-5-mini',
  modelSettings: { reasoning: { effort: 'low' } },
  tools: [lookUp],
})

export const triage = new Agent({ name: 'triage', instructions: POLICY, model: 'gpt-4.1-mini', handoffs: [orders] })
