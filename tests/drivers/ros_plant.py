"""A puck as a ROS 1 node, and an arm that follows trajectories on a clock of its own."""

import threading

import rospy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

rospy.init_node("plant")
DT, state, orders, lock = 0.002, [0.0, 0.0], {"force": 0.0, "muted": False}, threading.Lock()
states = rospy.Publisher("/state", Float64MultiArray, queue_size=1, tcp_nodelay=True)
joints = rospy.Publisher("/joint_states", JointState, queue_size=10, tcp_nodelay=True)
arm = JointState(
    name=[f"panda_joint{i}" for i in range(1, 8)], position=[0, 0, 0, -2.4, 0, 2.4, 0.8]
)
course = []


def reset(message):
    state[:], orders["muted"] = [0.0, 0.0], bool(message.data)


def follow(message):
    course.extend((message.header.stamp + p.time_from_start, p.positions) for p in message.points)


rospy.Subscriber(
    "/force", Float64MultiArray, lambda m: orders.update(force=m.data[0]), tcp_nodelay=True
)
rospy.Subscriber("/reset", Float64MultiArray, reset, tcp_nodelay=True)
rospy.Subscriber("/arm/command", JointTrajectory, follow)
last = rospy.get_time()
while not rospy.is_shutdown():
    rospy.sleep(DT)
    passed, last = rospy.get_time() - last, rospy.get_time()
    state[1] += passed * (orders["force"] - 0.5 * state[1])
    state[0] += passed * state[1]
    arm.header.stamp += rospy.Duration(DT)
    while course and course[0][0] <= arm.header.stamp:
        arm.position = course.pop(0)[1]
    joints.publish(arm)
    if not orders["muted"]:
        states.publish(data=state)
