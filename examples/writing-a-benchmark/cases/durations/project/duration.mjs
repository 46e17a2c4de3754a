export const duration = (seconds) => `${seconds} s`;
