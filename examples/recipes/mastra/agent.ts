import { Agent } from '@mastra/core/agent'
import { createTool } from '@mastra/core/tools'
import { z } from 'zod'
import { findOrder, POLICY } from '../shop.ts'

const lookUp = createTool({
  id: 'lookUp',
  description: 'Finds the status of an order.',
  inputSchema: z.object({ id: z.number() }),
  execute: async ({ id }) => ({ status: findOrder(id).status }),
})

export const support = new Agent({
  id: 'support',
  name: 'Support',
  instructions: POLICY,
  model: 'openai/gpt-4.1-mini',
  tools: { lookUp },
})
