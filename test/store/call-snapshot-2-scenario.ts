// The made-up app behind test/data/call-snapshot-2.json.

import { RULES } from '../support/shapes.ts'

export const INPUTS = ['Where is my order?', 'How do I export my invoices?', 'Hello']

export const shopBot =
  ({ chat, embed }, more = {}) =>
  async (user) => {
    await Promise.all([embed(user), chat('gpt-5-mini', 'Is this abusive?', { user, max_tokens: 3 })])
    const tools = [{ type: 'function', function: { name: 'find_order' } }]
    for (const round of user.includes('order') ? [1, 2] : [1])
      await chat('gpt-5', RULES.repeat(5), { user, tools, max_tokens: 100 * round, prompt_cache_key: 'shop', ...more })
    if (user === 'Hello') await chat('local', 'Write a title.', { user })
  }
