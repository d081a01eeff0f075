/* A robot that does not run Python: it knows only policy.c, and prints one trial as CSV. */
#include <stdio.h>
#include <stdlib.h>

#include "policy.c"

static double noise(void) { return 0.02 * (rand() / (double)RAND_MAX - 0.5); }

int main(int count, char **arguments) {
    double theta = 0, speed = 0;
    policy_memory memory;
    srand(count > 1 ? (unsigned)atoi(arguments[1]) : 0);
    policy_reset(&memory);
    puts("time,theta,theta_dot,torque");
    for (int step = 0; step <= POLICY_STEPS; step++) {
        float state[POLICY_STATES], action[POLICY_ACTIONS];
        state[0] = (float)(theta + noise());
        state[1] = (float)(speed + noise());
        if (policy_step(&memory, state, action) && step < POLICY_STEPS)
            fprintf(stderr, "Step %d got the safe action.\n", step);
        printf("%g,%.9g,%.9g,%.9g\n", step * POLICY_DT, state[0], state[1], action[0]);
        for (int i = 0; i < 50; i++) {
            speed += POLICY_DT / 50 * 3 * (action[0] - 0.08 * speed - 4.9 * sin(theta));
            theta += POLICY_DT / 50 * speed;
        }
    }
    return 0;
}
