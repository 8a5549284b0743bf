module.exports = {
  setupFilesAfterEnv: ['inference-budget/jest'],
  reporters: ['default', 'inference-budget/jest/reporter'],
  testMatch: ['**/*.test.cjs'],
}
