import { expect, test } from 'vitest'
import { llamaServer } from '../../src/providers/llamacpp.ts'

const answer = (json) => ({ status: 200, ok: true, software: 'llama.cpp', json })
const identify = async (props) => (await llamaServer(async () => answer(props), 'demo', answer({}))).identity()

// Made up, in the form of llama-server's /props.
test.each([
  [{ model_ftype: 'Q4_K - Medium', model_path: '/m/renamed-Q8_0.gguf' }, 'Q4_K_M'],
  [{ model_ftype: 'IQ4_XS - 4.25 bpw' }, 'IQ4_XS'],
  [{ model_ftype: 'all F32' }, 'F32'],
  [{ model_ftype: 'unknown, may not work' }, null],
  [{ model_path: '/m/smollm2-q4_0.gguf' }, 'Q4_0'],
  [{ model_path: 'C:\\m\\Big-UD-Q4_K_XL-00001-of-00002.gguf' }, 'Q4_K_XL'],
  [{ model_path: '/m/small.bf16.gguf' }, 'BF16'],
  [{ model_path: '/m/Q8_0/model.gguf' }, null],
  [{ model_path: '/blobs/sha256-f16a' }, null],
])('the quantization in %j is %s', async (props, quantization) => {
  expect(await identify(props)).toMatchObject({ quantization, slots: null })
})

test('the slots are those that the server reports', async () => {
  expect(await identify({ total_slots: 4 })).toMatchObject({ slots: 4 })
})
