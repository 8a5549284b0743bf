import { expect, test } from 'vitest'
import { layOutPrompt, splitPrompt } from '../../src/protocol/prompt/prompt-text.ts'

const question = { role: 'user', content: 'Why?' }

test.each([
  ['a field', ['Be brief.', [question], undefined]],
  ['a system message', [undefined, [{ role: 'system', content: 'Be brief.' }, question], undefined]],
  ['a developer message', [undefined, [{ role: 'developer', content: 'Be brief.' }, question], undefined]],
])('a system prompt in %s is the same for naming a step and for sizing it', (_where, prompt) => {
  expect(splitPrompt(prompt)).toEqual({ system: 'Be brief.', input: 'Why?' })
  expect(layOutPrompt(prompt)).toEqual(['Be brief.', '', 'Why?'])
})
